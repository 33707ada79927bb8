load_from:
  - python_module:
      module_name: cost_pipeline.definitions
      location_name: cost_pipeline

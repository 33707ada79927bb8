from cost_pipeline.cli.main import main

main()

"""How a change alters the schema and the data of models, found without building them."""

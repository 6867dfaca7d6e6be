"""The page that `report` makes: a file for each section, over a model, its rows and charts."""

"""Tables: their file formats, and the schema that turns them into model input."""

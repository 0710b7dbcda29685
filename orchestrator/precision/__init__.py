"""fp16 and int8 graphs that keep the model's answers. docs/precision.md gives the reasoning."""

"""A file of weights in; a torch module and the meaning of its input and output out."""

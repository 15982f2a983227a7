"""A model of autograd: storages, saved tensors, the graph and backward."""

"""Graph ops on tensors. Each has a native kernel, and a twin that needs no compiler."""

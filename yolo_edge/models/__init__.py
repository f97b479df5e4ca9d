"""The paper's networks in torch, and its loss."""

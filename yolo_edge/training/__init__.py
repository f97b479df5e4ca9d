"""The paper's training, from nothing or from a checkpoint."""

"""From a model matrix and a response to an estimate, however the likelihood behaves."""

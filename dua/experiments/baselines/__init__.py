"""What DUA is compared with: training on pooled data, and federated learning."""

"""The PyTorch code that server and device share."""

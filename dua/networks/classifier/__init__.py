"""What every model is: a frozen stem, a trained trunk and a head."""

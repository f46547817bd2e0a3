"""What every stage script needs: its paths, and its parameters."""

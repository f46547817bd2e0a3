"""What every stage needs: its parameters, its paths and a way to run."""

"""From image files to the pixel arrays that stems take."""

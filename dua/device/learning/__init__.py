"""The mathematics of adapting and teaching, in NumPy. `fitting` puts the steps together."""

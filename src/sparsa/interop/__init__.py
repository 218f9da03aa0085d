"""SciPy aside, the libraries that Sparsa works with. None of them is imported before it is used."""

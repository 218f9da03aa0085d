"""The libraries that Sparsa works with. Only threadpoolctl is imported before it is used."""

"""How every job takes its tables and its peers, times its work and prints its figures."""

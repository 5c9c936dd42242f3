"""Everything that a user can do, once, as plain typed values. The front ends are thin over it."""

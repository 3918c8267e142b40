"""The tables, and the one corner that extends Faust."""

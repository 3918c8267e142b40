"""`hooklane demo`: three endpoints of one customer, of which only one is healthy."""

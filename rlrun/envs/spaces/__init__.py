"""Between Gymnasium's spaces and the arrays that networks read and write."""

"""A Pipeline in Keras, under a strategy, and in a loop of one's own."""

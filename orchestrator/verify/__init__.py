"""The original model's answers, and whether other answers match them."""

"""Works out which packages the copy of the base commit needs, and the commands that install them."""

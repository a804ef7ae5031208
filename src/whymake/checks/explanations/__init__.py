"""Tables that help to read the answer. They judge nothing."""

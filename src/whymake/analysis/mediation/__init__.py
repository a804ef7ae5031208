"""The split of an effect by `question.mediator`."""

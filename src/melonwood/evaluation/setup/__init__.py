"""Before any fit: the task, the models, and how the rows are split."""

"""What people see of a waiting run's questions: the inbox, who may decide, and the form of an Ask."""

"""What is fitted and measured once a plan has been chosen."""

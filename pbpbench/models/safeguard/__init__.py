"""What keeps every estimator's error bars honest on rows that are not like a benchmark's."""

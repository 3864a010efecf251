"""The committee's members. `member.py` says what each must do."""

"""The spellings of 2022 and 2023, which are upgraded on the way in. Nothing else knows of them."""

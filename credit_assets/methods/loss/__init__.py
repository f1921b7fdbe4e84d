"""What a book of loans will lose, in money, to the end of each loan's term."""

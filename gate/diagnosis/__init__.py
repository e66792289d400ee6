"""Works out why a case failed, from its transcripts."""

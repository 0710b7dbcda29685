"""What this program keeps on disk: hashes, scratch folders, the cache and the output folder."""

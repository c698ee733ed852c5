"""What training needs beside an author's exports: per-sample terms, derivatives and objectives."""

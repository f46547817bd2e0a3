"""What every folder uses: errors, seeds, labelled arrays, and files that are whole and checked."""

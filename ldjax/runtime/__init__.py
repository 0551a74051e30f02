"""What every layer needs: errors, notices, progress, devices, threads, windows and jobs."""

# The external program of the golden runs. Its predictions depend on every input file of the job.
export PATH=/usr/bin:/bin LC_ALL=C
job=$(dirname "$1")
checksum=$(find "$job" -type f ! -name job.json | sort | while read -r file; do sed "s|$job||g" "$file"; done | cksum)
awk -v checksum="${checksum% *}" 'NR > 1 { p = (checksum * NR % 997 + 1) / 2000; print p, 0.5 - p, 0.5 }' \
  "$job/target.csv" > "$job/predictions.csv"

"""Reading and writing files.

`inputs` opens whatever a public function was given. `vcf/` reads VCF and BCF, and `readers/` all other
formats of genotypes: to add one, write its reader there and name it in `readers/formats.py`. `model/` is the
model file, `traces` that of a mixing study, and `export/` holds the formats for other programs. Everything
is written through `output`, so that a failed run leaves no partial file.
"""

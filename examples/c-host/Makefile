PACKAGER ?= packager
CFLAGS ?= -O2 -Wall -Wextra

# With `$ORIGIN`, the program finds the library beside itself, wherever the two are moved.
host: host.c libreport.so
	$(CC) $(CFLAGS) -o $@ host.c -L. -lreport -Wl,-rpath,'$$ORIGIN' $(LDFLAGS)

# This also writes `pyembed.h`.
libreport.so: app.toml $(wildcard python/*.*)
	$(PACKAGER) build --library -o $@

clean:
	rm -f host libreport.so pyembed.h

.PHONY: clean

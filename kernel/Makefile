# SPDX-License-Identifier: MIT OR GPL-2.0-only
# make [KDIR=HEADERS] builds flyrec.ko; make example builds the example driver too.
KDIR ?= /lib/modules/$(shell uname -r)/build

modules:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

# Kbuild does not notice by itself that the versions of flyrec's symbols have changed.
example: modules
	[ example/Module.symvers -nt Module.symvers ] || $(RM) example/Module.symvers
	$(MAKE) -C $(KDIR) M=$(CURDIR)/example FLYREC=$(CURDIR) modules

clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) clean
	$(RM) example/Module.symvers

.PHONY: modules example clean

// SPDX-License-Identifier: MIT
/*
 * arm_kdump KERNEL INITRAMFS PARAMETERS, in the guest: what kexec -p does. Installing kexec-tools
 * could change how the machine that runs the tests restarts.
 */
#include <fcntl.h>
#include <linux/kexec.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc == 4 && !syscall(SYS_kexec_file_load, open(argv[1], O_RDONLY),
				  open(argv[2], O_RDONLY), strlen(argv[3]) + 1, argv[3],
				  KEXEC_FILE_ON_CRASH))
		return 0;
	perror("arm_kdump");
	return 1;
}

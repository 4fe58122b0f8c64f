/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef P2PW_WRITER_H
#define P2PW_WRITER_H

#include <linux/gpup2p.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/workqueue.h>

#include "p2pw_ioctl.h"

/* The core's limit, which is that of a ring with records. */
#define WRITER_MAX_SLOTS 96

struct writer {
	struct kref ref;		/* held by the driver and by each open file */
	struct pci_dev *pdev;
	struct miscdevice misc;
	char name[40];
	char nodename[40];

	/*
	 * Protects the rest. It is held from the lookup of a stream's pins until the core has
	 * started, so the stop callback cannot miss one. User memory is not accessed under it.
	 */
	struct mutex lock;
	void __iomem *registers;	/* NULL once the card is removed */
	struct gpup2p_peer *peer;
	const struct file *owner;	/* of the stream, if there is one */
	struct gpup2p_pin *pins[WRITER_MAX_SLOTS + 2];
	unsigned int pin_count;

	/* The core reads no memory, so this work copies a credit in host memory to its register. */
	struct work_struct relay;
	struct gpup2p_pin *credit;
	u64 credit_offset;
	bool relaying;
};

/* stream.c. The caller of the first three holds the lock. */
int writer_start(struct writer *writer, const struct p2pw_start *arg, const u64 *slots,
		 const struct file *owner);
void writer_stop(struct writer *writer);
u64 writer_credit_register(const struct writer *writer);
void writer_relay(struct work_struct *work);

#endif

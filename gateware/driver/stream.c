// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops the ring writer, and holds the pins that it writes to in between. */
#include <linux/bitfield.h>
#include <linux/delay.h>
#include <linux/iopoll.h>

#include "writer.h"

u64 writer_credit_register(const struct writer *writer)
{
	return pci_resource_start(writer->pdev, 0) + P2PW_CREDIT;
}

static int hold(struct writer *writer, u64 address, u64 length, u64 *offset)
{
	struct gpup2p_pin *pin = gpup2p_pin_get_by_address(writer->peer, address, length, offset);

	if (IS_ERR(pin))
		return PTR_ERR(pin);
	writer->pins[writer->pin_count++] = pin;
	return 0;
}

static void put_pins(struct writer *writer)
{
	while (writer->pin_count)
		gpup2p_pin_put(writer->pins[--writer->pin_count]);
}

static int halt_core(struct writer *writer)
{
	u32 status;

	writel(P2PW_CONTROL_HALT, writer->registers + P2PW_CONTROL);
	return readl_poll_timeout(writer->registers + P2PW_STATUS, status,
				  status & P2PW_STATUS_HALTED, 10, 2 * USEC_PER_SEC);
}

static int copy_credit(struct writer *writer)
{
	u32 credit;
	int ret = gpup2p_pin_read_credit(writer->credit, writer->credit_offset, &credit);

	if (!ret)
		writel(credit, writer->registers + P2PW_CREDIT);
	return ret;
}

void writer_relay(struct work_struct *work)
{
	struct writer *writer = container_of(work, struct writer, relay);

	while (READ_ONCE(writer->relaying) && !copy_credit(writer))
		usleep_range_state(200, 400, TASK_IDLE);
}

static bool is_valid(const struct writer *writer, const struct p2pw_start *arg, const u64 *slots)
{
	u32 features = readl(writer->registers + P2PW_FEATURES);
	u32 i;

	for (i = 0; i < arg->slot_count; i++) {
		if (!IS_ALIGNED(slots[i], FIELD_GET(P2PW_FEATURES_BURST_BYTES, features)))
			return false;
	}
	return arg->slot_count <= FIELD_GET(P2PW_FEATURES_MAX_SLOTS, features) && !arg->reserved &&
	       IS_ALIGNED(arg->marker, GPUP2P_MARKER_SIZE) &&
	       !(arg->mode & ~(P2PW_MODE_FLOW | P2PW_MODE_PATTERN | P2PW_MODE_RECORDS)) &&
	       (arg->mode & P2PW_MODE_FLOW) <= P2PW_MODE_FLOW_FREE;
}

static void write_address(struct writer *writer, unsigned int offset, u64 address)
{
	writel(lower_32_bits(address), writer->registers + offset);
	writel(upper_32_bits(address), writer->registers + offset + 4);
}

int writer_start(struct writer *writer, const struct p2pw_start *arg, const u64 *slots,
		 const struct file *owner)
{
	bool relay = (arg->mode & P2PW_MODE_FLOW) != P2PW_MODE_FLOW_FREE &&
		     arg->credit != writer_credit_register(writer);
	int ret;
	u32 i;

	if (writer->owner)
		return -EBUSY;
	if (!is_valid(writer, arg, slots))
		return -EINVAL;
	if (halt_core(writer))
		return -EIO;

	ret = hold(writer, arg->marker, GPUP2P_CANARY_OFFSET, NULL);
	for (i = 0; !ret && i < arg->slot_count; i++)
		ret = hold(writer, slots[i], arg->slot_bytes, NULL);
	if (!ret && relay)
		ret = hold(writer, arg->credit, sizeof(u32), &writer->credit_offset);
	if (!ret && relay) {
		writer->credit = writer->pins[writer->pin_count - 1];
		ret = copy_credit(writer);
	}
	if (ret) {
		put_pins(writer);
		return ret;
	}

	for (i = 0; i < arg->slot_count; i++)
		write_address(writer, P2PW_SLOT_TABLE + i * sizeof(u64), slots[i]);
	write_address(writer, P2PW_MARKER_LOW, arg->marker);
	writel(arg->slot_count, writer->registers + P2PW_SLOT_COUNT);
	writel(arg->slot_bytes, writer->registers + P2PW_SLOT_BYTES);
	writel(arg->first_count, writer->registers + P2PW_FIRST_COUNT);
	writel(arg->frame_limit, writer->registers + P2PW_FRAME_LIMIT);
	writel(arg->pattern_bytes, writer->registers + P2PW_PATTERN_BYTES);
	writel(arg->pattern_gap, writer->registers + P2PW_PATTERN_GAP);
	writel(arg->mode | P2PW_MODE_INTERRUPT, writer->registers + P2PW_MODE);
	pci_set_master(writer->pdev);
	writel(P2PW_CONTROL_START, writer->registers + P2PW_CONTROL);

	writer->owner = owner;
	WRITE_ONCE(writer->relaying, relay);
	if (relay)
		queue_work(system_long_wq, &writer->relay);
	return 0;
}

void writer_stop(struct writer *writer)
{
	if (!writer->owner)
		return;
	if (halt_core(writer)) {
		pci_err(writer->pdev, "the core does not halt, so its bus mastering is disabled\n");
		pci_clear_master(writer->pdev);
		pci_wait_for_pending_transaction(writer->pdev);
	}
	WRITE_ONCE(writer->relaying, false);
	cancel_work_sync(&writer->relay);
	put_pins(writer);
	writer->owner = NULL;
}

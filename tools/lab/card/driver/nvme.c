// SPDX-License-Identifier: GPL-2.0-only
/*
 * The card's DMA engine: a minimal driver for QEMU's NVMe controller. An NVMe read writes to
 * memory, and an NVMe write reads from it. Namespace 1 is the disk. Single words, such as marker
 * values, pass through namespace 2, because the controller can transfer only to and from a
 * namespace.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/iopoll.h>
#include <linux/io-64-nonatomic-lo-hi.h>
#include <linux/nvme.h>
#include <linux/scatterlist.h>

#include "labcard.h"

#define DEPTH 16
#define MAX_TRANSFER SZ_2M
/* All segments but the first and last are whole pages. One more entry pads the last block. */
#define MAX_PIECES (MAX_TRANSFER / SZ_4K + 2)
#define TIMEOUT_S 60

enum { ADMIN_QUEUE, IO_QUEUE, QUEUES };
enum { DISK = 1, SCRATCH };

/* All of the driver's memory that the controller accesses. */
struct shared {
	struct {
		struct nvme_command commands[DEPTH] __aligned(SZ_4K);
		struct nvme_completion completions[DEPTH] __aligned(SZ_4K);
	} queues[QUEUES];
	struct nvme_id_ns identity;
	u8 bounce[LABCARD_BOUNCE_SIZE];
	__le32 word[LABCARD_BLOCK / sizeof(u32)];
	u8 zeros[LABCARD_BLOCK];
	u8 sink[LABCARD_BLOCK];
	struct nvme_sgl_desc pieces[DEPTH][MAX_PIECES];
};

struct labcard_engine {
	struct pci_dev *pdev;
	void __iomem *registers;
	struct shared *shared;
	dma_addr_t shared_dma;

	struct mutex lock; /* one batch of commands at a time */
	bool enabled;
	u32 submitted[QUEUES];
	u32 batch;

	spinlock_t irq_lock; /* protects the members below */
	u32 completed[QUEUES];
	u32 outstanding;
	bool failed;
	struct gpup2p_peer *wake;
	struct completion done;
};

static dma_addr_t dma_of(const struct labcard_engine *engine, const void *member)
{
	return engine->shared_dma + (member - (void *)engine->shared);
}

static void ring(struct labcard_engine *engine, int queue, bool completions, u32 count)
{
	writel(count % DEPTH, engine->registers + NVME_REG_DBS + 8 * queue + 4 * completions);
}

static void reap(struct labcard_engine *engine, int queue)
{
	struct nvme_completion *completions = engine->shared->queues[queue].completions;
	u32 *count = &engine->completed[queue];
	u32 first = *count;

	while (engine->outstanding) {
		u16 status = le16_to_cpu(READ_ONCE(completions[*count % DEPTH].status));

		/* The phase bit starts at 1, and flips each time the queue wraps around. */
		if ((status & 1) == (*count / DEPTH & 1))
			break;
		engine->failed |= status > 1;
		engine->outstanding--;
		++*count;
	}
	if (*count == first)
		return;
	ring(engine, queue, true, *count);
	if (engine->outstanding)
		return;
	if (engine->wake)
		gpup2p_peer_wake(engine->wake);
	complete(&engine->done);
}

static irqreturn_t handle_interrupt(int irq, void *data)
{
	struct labcard_engine *engine = data;

	spin_lock(&engine->irq_lock);
	reap(engine, ADMIN_QUEUE);
	reap(engine, IO_QUEUE);
	spin_unlock(&engine->irq_lock);
	return IRQ_HANDLED;
}

static int set_enabled(struct labcard_engine *engine, bool on)
{
	u32 status;

	engine->enabled = on;
	writel(on ? NVME_CC_ENABLE | NVME_CC_IOSQES | NVME_CC_IOCQES : 0,
	       engine->registers + NVME_REG_CC);
	return readl_poll_timeout(engine->registers + NVME_REG_CSTS, status,
				  !!(status & NVME_CSTS_RDY) == on, 1000, TIMEOUT_S * USEC_PER_SEC);
}

static void shut_down(struct labcard_engine *engine)
{
	set_enabled(engine, false);
	pci_clear_master(engine->pdev);

	spin_lock_irq(&engine->irq_lock);
	engine->outstanding = 0;
	spin_unlock_irq(&engine->irq_lock);
}

/* Runs the commands added since the last call, in any order, and waits for all of them. */
static int run_batch(struct labcard_engine *engine, int queue, struct gpup2p_peer *wake)
{
	u32 batch = engine->batch;

	engine->batch = 0;
	if (!engine->enabled)
		return -EIO;

	spin_lock_irq(&engine->irq_lock);
	engine->outstanding = batch;
	engine->failed = false;
	engine->wake = wake;
	reinit_completion(&engine->done);
	spin_unlock_irq(&engine->irq_lock);

	ring(engine, queue, false, engine->submitted[queue]);
	if (!wait_for_completion_timeout(&engine->done, TIMEOUT_S * HZ)) {
		/* The caller will drop its pins, which guarantees that DMA has stopped. */
		shut_down(engine);
		return -ETIMEDOUT;
	}
	return engine->failed ? -EIO : 0;
}

static struct nvme_command *add_command(struct labcard_engine *engine, int queue, u8 opcode)
{
	u32 index = engine->submitted[queue]++ % DEPTH;
	struct nvme_command *command = &engine->shared->queues[queue].commands[index];

	memset(command, 0, sizeof(*command));
	command->common.opcode = opcode;
	command->common.command_id = index;
	engine->batch++;
	return command;
}

static struct nvme_sgl_desc piece(dma_addr_t address, u32 length)
{
	return (struct nvme_sgl_desc){ .addr = cpu_to_le64(address), .length = cpu_to_le32(length) };
}

/* Lists the bus addresses of part of a target, and returns how many there are. */
static u32 describe(struct nvme_sgl_desc *pieces, const struct labcard_target *target, u64 offset,
		    u32 length)
{
	struct scatterlist *sg;
	u32 count = 0;
	int i;

	offset += target->address;
	if (!target->pin) {
		pieces[0] = piece(offset, length);
		return 1;
	}
	for_each_sgtable_dma_sg(gpup2p_pin_sgt(target->pin), sg, i) {
		u32 part;

		if (offset >= sg_dma_len(sg)) {
			offset -= sg_dma_len(sg);
			continue;
		}
		part = min_t(u64, length, sg_dma_len(sg) - offset);
		pieces[count++] = piece(sg_dma_address(sg) + offset, part);
		offset = 0;
		length -= part;
		if (!length)
			break;
	}
	return count;
}

static void add_transfer(struct labcard_engine *engine, u32 disk, u64 disk_offset, bool to_disk,
			 const struct labcard_target *target, u64 offset, u32 length)
{
	struct nvme_rw_command *command =
		&add_command(engine, IO_QUEUE, to_disk ? nvme_cmd_write : nvme_cmd_read)->rw;
	struct shared *shared = engine->shared;
	struct nvme_sgl_desc *pieces = shared->pieces[command->command_id];
	u32 count = describe(pieces, target, offset, length);
	u32 padded = round_up(length, LABCARD_BLOCK);

	if (padded > length)
		pieces[count++] = piece(dma_of(engine, to_disk ? shared->zeros : shared->sink),
					padded - length);
	command->flags = NVME_CMD_SGL_METABUF;
	command->nsid = cpu_to_le32(disk);
	command->slba = cpu_to_le64(disk_offset / LABCARD_BLOCK);
	command->length = cpu_to_le16(padded / LABCARD_BLOCK - 1);
	command->dptr.sgl = piece(dma_of(engine, pieces), count * sizeof(*pieces));
	command->dptr.sgl.type = NVME_SGL_FMT_LAST_SEG_DESC << 4;
}

int labcard_engine_run(struct labcard_engine *engine, const struct labcard_job *job)
{
	struct labcard_target word = { .address = dma_of(engine, engine->shared->word) };
	u64 done = 0;
	int err;

	mutex_lock(&engine->lock);
	if (job->marker) {
		engine->shared->word[0] = cpu_to_le32(job->value);
		add_transfer(engine, SCRATCH, 0, true, &word, 0, sizeof(u32));
	}
	do {
		for (; done < job->length && engine->batch < DEPTH - 1; done += MAX_TRANSFER)
			add_transfer(engine, DISK, job->disk_offset + done, job->playout, job->data,
				     done, min_t(u64, job->length - done, MAX_TRANSFER));
		err = run_batch(engine, IO_QUEUE, NULL);
	} while (!err && done < job->length);

	/* Write the marker only after all of the data has been transferred. */
	if (!err && job->marker) {
		add_transfer(engine, SCRATCH, 0, false, job->marker, 0, LABCARD_BLOCK);
		err = run_batch(engine, IO_QUEUE, job->peer);
	}
	mutex_unlock(&engine->lock);
	return err;
}

int labcard_engine_fetch(struct labcard_engine *engine, const struct labcard_target *word,
			 u32 *value)
{
	struct labcard_target copy = { .address = dma_of(engine, engine->shared->word) };
	int err;

	mutex_lock(&engine->lock);
	add_transfer(engine, SCRATCH, 0, true, word, 0, sizeof(u32));
	err = run_batch(engine, IO_QUEUE, NULL);
	if (!err) {
		add_transfer(engine, SCRATCH, 0, false, &copy, 0, sizeof(u32));
		err = run_batch(engine, IO_QUEUE, NULL);
	}
	*value = le32_to_cpu(engine->shared->word[0]);
	mutex_unlock(&engine->lock);
	return err;
}

int labcard_engine_copy(struct labcard_engine *engine, void *buffer, u64 disk_offset, u32 length,
			bool to_disk)
{
	struct labcard_target bounce = { .address = dma_of(engine, engine->shared->bounce) };
	int err;

	mutex_lock(&engine->lock);
	if (to_disk)
		memcpy(engine->shared->bounce, buffer, length);
	add_transfer(engine, DISK, disk_offset, to_disk, &bounce, 0, length);
	err = run_batch(engine, IO_QUEUE, NULL);
	if (!to_disk)
		memcpy(buffer, engine->shared->bounce, length);
	mutex_unlock(&engine->lock);
	return err;
}

static int create_io_queue(struct labcard_engine *engine)
{
	struct shared *shared = engine->shared;
	struct nvme_create_cq *completions;
	struct nvme_create_sq *commands;
	int err;

	completions = &add_command(engine, ADMIN_QUEUE, nvme_admin_create_cq)->create_cq;
	completions->prp1 = cpu_to_le64(dma_of(engine, shared->queues[IO_QUEUE].completions));
	completions->cqid = cpu_to_le16(IO_QUEUE);
	completions->qsize = cpu_to_le16(DEPTH - 1);
	completions->cq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG | NVME_CQ_IRQ_ENABLED);
	err = run_batch(engine, ADMIN_QUEUE, NULL);
	if (err)
		return err;

	commands = &add_command(engine, ADMIN_QUEUE, nvme_admin_create_sq)->create_sq;
	commands->prp1 = cpu_to_le64(dma_of(engine, shared->queues[IO_QUEUE].commands));
	commands->sqid = cpu_to_le16(IO_QUEUE);
	commands->cqid = cpu_to_le16(IO_QUEUE);
	commands->qsize = cpu_to_le16(DEPTH - 1);
	commands->sq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG);
	return run_batch(engine, ADMIN_QUEUE, NULL);
}

static int identify_disk(struct labcard_engine *engine)
{
	struct nvme_identify *command =
		&add_command(engine, ADMIN_QUEUE, nvme_admin_identify)->identify;

	command->nsid = cpu_to_le32(DISK);
	command->dptr.prp1 = cpu_to_le64(dma_of(engine, &engine->shared->identity));
	return run_batch(engine, ADMIN_QUEUE, NULL);
}

int labcard_engine_enable(struct labcard_engine *engine)
{
	struct shared *shared = engine->shared;
	void __iomem *registers = engine->registers;
	int err;

	mutex_lock(&engine->lock);
	shut_down(engine);
	memset(shared->queues, 0, sizeof(shared->queues));
	memset(engine->submitted, 0, sizeof(engine->submitted));
	memset(engine->completed, 0, sizeof(engine->completed));

	pci_set_master(engine->pdev);
	writel((DEPTH - 1) << 16 | (DEPTH - 1), registers + NVME_REG_AQA);
	lo_hi_writeq(dma_of(engine, shared->queues[ADMIN_QUEUE].commands), registers + NVME_REG_ASQ);
	lo_hi_writeq(dma_of(engine, shared->queues[ADMIN_QUEUE].completions),
		     registers + NVME_REG_ACQ);
	err = set_enabled(engine, true) ?: create_io_queue(engine) ?: identify_disk(engine);
	if (err)
		shut_down(engine);
	mutex_unlock(&engine->lock);
	return err;
}

/* After this returns, no DMA is in progress and the interrupt handler does nothing. */
void labcard_engine_disable(struct labcard_engine *engine)
{
	mutex_lock(&engine->lock);
	shut_down(engine);
	mutex_unlock(&engine->lock);
}

static void free_vectors(void *pdev)
{
	pci_free_irq_vectors(pdev);
}

/* Returns an enabled engine. Its memory is freed when the driver is unbound. */
struct labcard_engine *labcard_engine_create(struct pci_dev *pdev, u64 *disk_size)
{
	struct device *dev = &pdev->dev;
	struct labcard_engine *engine;
	int err;

	engine = devm_kzalloc(dev, sizeof(*engine), GFP_KERNEL);
	if (!engine)
		return ERR_PTR(-ENOMEM);
	engine->pdev = pdev;
	mutex_init(&engine->lock);
	spin_lock_init(&engine->irq_lock);
	init_completion(&engine->done);

	engine->registers = pcim_iomap(pdev, 0, 0);
	engine->shared = dmam_alloc_coherent(dev, sizeof(*engine->shared), &engine->shared_dma,
					     GFP_KERNEL);
	if (!engine->registers || !engine->shared)
		return ERR_PTR(-ENOMEM);

	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return ERR_PTR(err);
	err = devm_add_action_or_reset(dev, free_vectors, pdev) ?:
	      devm_request_irq(dev, pci_irq_vector(pdev, 0), handle_interrupt, 0, "labcard", engine) ?:
	      labcard_engine_enable(engine);
	if (err)
		return ERR_PTR(err);

	*disk_size = le64_to_cpu(engine->shared->identity.nsze) * LABCARD_BLOCK;
	return engine;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * A minimal driver for a card, here QEMU's edu device. Writing a bus address to the sysfs file
 * `capture` sends a frame from the card's memory to that pin.
 */
#include <linux/gpup2p.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/pci.h>

#define EDU_SOURCE 0x80
#define EDU_DESTINATION 0x88
#define EDU_COUNT 0x90
#define EDU_COMMAND 0x98
#define EDU_RUNNING BIT(0)
#define EDU_TO_BUS BIT(1)
#define EDU_MEMORY 0x40000
#define FRAME_BYTES 2048

struct card {
	struct pci_dev *pdev;
	void __iomem *registers;
	struct gpup2p_peer *peer;
	struct mutex engine; /* held for as long as a transfer runs */
};

/* A pin is being revoked. This card's transfers finish by themselves, so waiting is enough. */
static void card_stop(void *data, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	struct card *card = data;

	mutex_lock(&card->engine);
	mutex_unlock(&card->engine);
}

static const struct gpup2p_peer_ops card_ops = { .stop = card_stop };

static int run_engine(struct card *card, u64 address)
{
	u32 command;
	int ret;

	writeq(EDU_MEMORY, card->registers + EDU_SOURCE);
	writeq(address, card->registers + EDU_DESTINATION);
	writeq(FRAME_BYTES, card->registers + EDU_COUNT);
	writeq(EDU_RUNNING | EDU_TO_BUS, card->registers + EDU_COMMAND);
	ret = readl_poll_timeout(card->registers + EDU_COMMAND, command, !(command & EDU_RUNNING),
				 1000, 10 * USEC_PER_SEC);
	/* The caller is about to put the pin, so a hung engine must be stopped now. */
	if (ret)
		pci_clear_master(card->pdev);
	return ret;
}

static ssize_t capture_store(struct device *dev, struct device_attribute *attribute,
			     const char *text, size_t size)
{
	struct card *card = dev_get_drvdata(dev);
	struct gpup2p_pin *pin;
	u64 address;
	int ret = kstrtou64(text, 0, &address);

	if (ret)
		return ret;

	/* stop() takes this lock too, so no transfer can start after the pin has been revoked. */
	mutex_lock(&card->engine);
	pin = gpup2p_pin_get_by_address(card->peer, address, FRAME_BYTES, NULL);
	ret = PTR_ERR_OR_ZERO(pin);
	if (!ret) {
		ret = run_engine(card, address);
		gpup2p_pin_put(pin);
	}
	mutex_unlock(&card->engine);
	return ret ?: size;
}
static DEVICE_ATTR_WO(capture);

static struct attribute *card_attrs[] = { &dev_attr_capture.attr, NULL };
ATTRIBUTE_GROUPS(card);

static int card_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct card *card = devm_kzalloc(&pdev->dev, sizeof(*card), GFP_KERNEL);
	int ret;

	if (!card)
		return -ENOMEM;
	ret = pcim_enable_device(pdev) ?: dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	card->registers = pcim_iomap(pdev, 0, 0);
	if (!card->registers)
		return -ENOMEM;
	card->pdev = pdev;
	mutex_init(&card->engine);
	pci_set_drvdata(pdev, card);
	pci_set_master(pdev);

	card->peer = gpup2p_peer_register(pdev, &card_ops, card);
	return PTR_ERR_OR_ZERO(card->peer);
}

static void card_remove(struct pci_dev *pdev)
{
	struct card *card = pci_get_drvdata(pdev);

	gpup2p_peer_unregister(card->peer);
}

static const struct pci_device_id card_ids[] = { { PCI_DEVICE(0x1234, 0x11e8) }, {} };

static struct pci_driver card_driver = {
	.name = KBUILD_MODNAME,
	.id_table = card_ids,
	.probe = card_probe,
	.remove = card_remove,
	.dev_groups = card_groups,
};
module_pci_driver(card_driver);

MODULE_DESCRIPTION("Example of a card's driver on gpup2p");
MODULE_LICENSE("GPL");

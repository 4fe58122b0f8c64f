// SPDX-License-Identifier: GPL-2.0-only
/*
 * CPU mappings of pins. They use gpup2p's own device file, because some dma-bufs cannot be mapped
 * and an importer cannot revoke the mapping of a dma-buf. Once a pin is revoked or released, every
 * page of its mappings refers to one dummy page.
 */
#include "core/pin/pin.h"

#define HANDLE_SHIFT (GPUP2P_LENGTH_BITS - PAGE_SHIFT)
/* One fault maps up to this many pages, the number of entries in a page table. */
#define FAULT_PAGES 512UL

static bool is_ram(const struct gpup2p_pin *pin)
{
	return pin->placement == GPUP2P_PLACEMENT_HOST;
}

/* Host memory is mapped as normal pages, so that a GPU runtime can use it as a host pointer. */
static vm_fault_t insert(struct vm_area_struct *vma, unsigned long address, unsigned long pfn)
{
	if (is_ram(vma->vm_private_data))
		return vmf_insert_page(vma, address, pfn_to_page(pfn));
	return vmf_insert_pfn(vma, address, pfn);
}

static vm_fault_t fault_live(struct gpup2p_pin *pin, struct vm_fault *vmf)
{
	const struct gpup2p_segment *range = pin->claim.phys.at;
	u64 offset = PFN_PHYS(vmf->pgoff & (BIT(HANDLE_SHIFT) - 1));
	unsigned long address = vmf->address;
	unsigned long end = min(vmf->vma->vm_end, address + FAULT_PAGES * PAGE_SIZE);

	if (offset + (end - address) > pin->claim.length)
		return VM_FAULT_SIGBUS;
	for (; address < end; address += PAGE_SIZE, offset += PAGE_SIZE) {
		vm_fault_t ret;

		for (; offset >= range->length; range++)
			offset -= range->length;
		ret = insert(vmf->vma, address, PHYS_PFN(range->address + offset));
		if (ret & VM_FAULT_ERROR)
			return address == vmf->address ? ret : VM_FAULT_NOPAGE;
	}
	return VM_FAULT_NOPAGE;
}

static vm_fault_t fault_revoked(struct gpup2p_pin *pin, struct vm_fault *vmf)
{
	struct page *page = gpup2p_dummy_page(pin);

	return page ? insert(vmf->vma, vmf->address, page_to_pfn(page)) : VM_FAULT_OOM;
}

static vm_fault_t pin_fault(struct vm_fault *vmf)
{
	struct gpup2p_pin *pin = vmf->vma->vm_private_data;
	vm_fault_t ret;

	mutex_lock(&pin->mmap_lock);
	ret = pin->mapping ? fault_live(pin, vmf) : fault_revoked(pin, vmf);
	mutex_unlock(&pin->mmap_lock);
	return ret;
}

static void pin_vm_open(struct vm_area_struct *vma)
{
	struct gpup2p_pin *pin = vma->vm_private_data;

	refcount_inc(&pin->refs);
}

static void pin_vm_close(struct vm_area_struct *vma)
{
	gpup2p_pin_unref(vma->vm_private_data);
}

static const struct vm_operations_struct pin_vm_ops = {
	.fault = pin_fault,
	.open = pin_vm_open,
	.close = pin_vm_close,
};

int gpup2p_mmap(struct file *filp, struct vm_area_struct *vma)
{
	unsigned long first = vma->vm_pgoff & (BIT(HANDLE_SHIFT) - 1);
	unsigned long handle = vma->vm_pgoff >> HANDLE_SHIFT;
	struct gpup2p_pin *pin;

	if (!(vma->vm_flags & VM_SHARED) || handle > GPUP2P_MAX_HANDLE)
		return -EINVAL;
	pin = gpup2p_pin_find(filp->private_data, handle);
	if (!pin)
		return -ENOENT;
	if (first + vma_pages(vma) > pin->claim.length >> PAGE_SHIFT) {
		gpup2p_pin_unref(pin);
		return -EINVAL;
	}

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP |
		     (is_ram(pin) ? VM_MIXEDMAP : VM_IO | VM_PFNMAP));
	if (pin->caching == GPUP2P_CACHING_WRITE_COMBINED)
		vma->vm_page_prot = pgprot_writecombine(vma->vm_page_prot);
	else if (pin->caching == GPUP2P_CACHING_UNCACHED)
		vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	/*
	 * With mem_encrypt=on, the default protection has the encryption bit, which only RAM
	 * supports.
	 */
	if (!is_ram(pin))
		vma->vm_page_prot = pgprot_decrypted(vma->vm_page_prot);
	/* The reference passes to the mapping. */
	vma->vm_private_data = pin;
	vma->vm_ops = &pin_vm_ops;
	return 0;
}

/* After this returns, no user mapping refers to the pin's memory. */
void gpup2p_mmap_revoke(struct gpup2p_pin *pin)
{
	mutex_lock(&pin->mmap_lock);
	if (pin->mapping)
		unmap_mapping_range(pin->mapping, (loff_t)pin->handle << GPUP2P_LENGTH_BITS,
				    pin->claim.length, 1);
	/* A watch that sees NULL may tell its waiter to look at the canary. */
	smp_store_release(&pin->mapping, NULL);
	mutex_unlock(&pin->mmap_lock);
}

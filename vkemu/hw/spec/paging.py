"""The page tables: three levels over a 40-bit virtual address, with pages of 4 KiB and 2 MiB.

    address   | 39..30 root | 29..21 middle | 20..12 leaf | 11..0 offset |
    entry     | 63..40 run  | 39..12 physical address     | flags        |

`run` counts the 4 KiB pages, from the start of this entry's page, that are contiguous in both
address spaces and have the same rights. One walk can so vouch for a whole resource, as the
fragment field does on AMD's GPUs. A page that `MIGRATES` is never vouched for: each access to it goes
through a TLB, so the kernel driver can take it away under running work.
"""

ADDRESS_BITS = 40
PAGE_BITS = 12
PAGE_SIZE = 1 << PAGE_BITS
LARGE_PAGE_BITS = 21
LARGE_PAGE_SIZE = 1 << LARGE_PAGE_BITS
ROOT_SHIFT = 30
ROOT_ENTRIES = 1 << (ADDRESS_BITS - ROOT_SHIFT)
TABLE_ENTRIES = 512
ENTRY_SIZE = 8
PHYSICAL = -1  # In place of a root table: addresses are not translated.

VALID = 1
WRITABLE = 2
LARGE = 4  # In a middle table: this entry is a page, not a pointer to a leaf table.
MIGRATES = 8
FRAME_MASK = (1 << ADDRESS_BITS) - PAGE_SIZE
RUN_SHIFT = ADDRESS_BITS
MAX_RUN = (1 << 23) - 1  # One bit short of the field, so that an entry is a positive 64-bit integer.

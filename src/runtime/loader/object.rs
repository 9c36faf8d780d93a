//! Reads the ELF tables of a loaded program or library, in memory.

use libc::{c_char, c_void, dl_phdr_info};
use std::ffi::CStr;
use std::ops::Range;
use std::slice::from_raw_parts;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_STRSZ: usize = 10;
const DT_JMPREL: usize = 23;

/// A loaded program or library. It stays mapped while this exists.
pub struct Object<'a>(pub(super) &'a dl_phdr_info);

/// A relocation against a symbol that the object does not define.
pub struct Import {
    /// The address of the word that the loader fills in.
    pub slot: usize,
    /// That word's current value.
    pub target: usize,
    /// Whether only the procedure linkage table reads it, so that the address is not passed on.
    pub is_plt: bool,
}

/// # Safety
/// `address` is aligned and mapped. Other threads may write to it.
unsafe fn read_word(address: usize) -> usize {
    // SAFETY: a relaxed load is valid for any mapped word, also a read-only one.
    unsafe { (*(address as *const AtomicUsize)).load(Relaxed) }
}

impl Object<'_> {
    /// Empty for the program itself.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader gives every object a name, if only an empty one.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    fn relocate(&self, offset: usize) -> usize {
        (self.0.dlpi_addr as usize).wrapping_add(offset)
    }

    /// The segments of this `kind` that have all of `flags`: each one's addresses, and how many of
    /// its bytes come from the file.
    fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = (Range<usize>, usize)> {
        // SAFETY: the loader passes `dlpi_phnum` program headers.
        let headers = unsafe { from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        let matching = headers.iter().filter(move |h| h.p_type == kind && !h.p_flags & flags == 0);
        matching.map(|header| {
            let start = self.relocate(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_filesz as usize)
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD, 0).any(|(segment, _)| segment.contains(&address))
    }

    pub fn is_ours(&self) -> bool {
        self.contains(Self::is_ours as *const () as usize)
    }

    fn get_dynamic_value(&self, tag: usize) -> Option<usize> {
        let (dynamic, _) = self.segments(libc::PT_DYNAMIC, 0).next()?;
        let count = dynamic.len() / size_of::<[usize; 2]>();
        // SAFETY: the dynamic segment is a mapped array of tags and values.
        let entries = unsafe { from_raw_parts(dynamic.start as *const [usize; 2], count) };
        entries.iter().find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    fn get_table_address(&self, tag: usize) -> Option<usize> {
        let value = self.get_dynamic_value(tag)?;
        // The loader relocates the entry only where the segment is writable.
        Some(if self.contains(value) { value } else { self.relocate(value) })
    }

    /// Whether the name of a symbol that it imports or defines, of a library that it needs, or its
    /// soname, ends in `name`.
    pub fn mentions(&self, name: &CStr) -> bool {
        let name = name.to_bytes_with_nul();
        let table = self.get_table_address(DT_STRTAB).zip(self.get_dynamic_value(DT_STRSZ));
        // SAFETY: the string table is mapped and has `size` bytes.
        table.is_some_and(|(table, size)| unsafe {
            !libc::memmem(table as *const c_void, size, name.as_ptr().cast(), name.len()).is_null()
        })
    }

    /// The relocations that import `name`. There are none on a 32-bit machine.
    pub fn find_imports(&self, name: &CStr) -> impl Iterator<Item = Import> {
        let tables = self.get_table_address(DT_SYMTAB).zip(self.get_table_address(DT_STRTAB));
        let tables = tables.filter(|_| cfg!(target_pointer_width = "64"));
        let find_in = move |(table_tag, size_tag)| {
            let (symbols, strings) = tables?;
            let table = self.get_table_address(table_tag)? as *const [u64; 3];
            let count = self.get_dynamic_value(size_tag)? / size_of::<[u64; 3]>();
            // SAFETY: the table holds `count` `Elf64_Rela` entries: offset, info and addend.
            let relocations = unsafe { from_raw_parts(table, count) };
            Some(relocations.iter().filter_map(move |&[offset, info, _]| {
                let slot = self.relocate(offset as usize);
                // SAFETY: the upper half of `info` indexes the symbol table, `st_name` indexes the
                // string table, and a relocation applies to mapped memory.
                unsafe {
                    let symbol = &*(symbols as *const libc::Elf64_Sym).add((info >> 32) as usize);
                    let symbol_name = (strings as *const c_char).add(symbol.st_name as usize);
                    let is_match = symbol.st_shndx == 0 && CStr::from_ptr(symbol_name) == name;
                    (is_match && slot.is_multiple_of(8)).then(|| Import {
                        slot,
                        target: read_word(slot),
                        is_plt: table_tag == DT_JMPREL,
                    })
                }
            }))
        };
        [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter().filter_map(find_in).flatten()
    }

    /// Whether its code may jump to the procedure linkage table's entry for `slot`, and not only
    /// call it. Only x86-64 code is decoded.
    pub fn may_tail_call(&self, slot: usize) -> bool {
        let has_jump = |(segment, _): (Range<usize>, usize)| {
            // SAFETY: the segment is mapped and readable.
            let code = unsafe { from_raw_parts(segment.start as *const u8, segment.len()) };
            // The index that the 32-bit displacement at `index` refers to.
            let follow = |index: usize| {
                let displacement = i32::from_le_bytes(*code.get(index..)?.first_chunk()?);
                Some((index + 4).wrapping_add_signed(displacement as isize))
            };
            // An entry is `jmp *slot(%rip)`, after an optional `endbr64` and `bnd` prefix.
            let is_entry = |index: usize| {
                let entry = code.get(index..).unwrap_or_default();
                let entry = entry.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(entry);
                let entry = entry.strip_prefix(b"\xf2").unwrap_or(entry);
                let operand = entry.strip_prefix(b"\xff\x25");
                operand.and_then(|operand| follow(code.len() - operand.len()))
                    == Some(slot.wrapping_sub(segment.start))
            };
            // `jmp rel32` and `jcc rel32`.
            code.windows(2).enumerate().any(|(index, opcode)| {
                matches!(opcode, [_, 0xe9] | [0x0f, 0x80..=0x8f])
                    && follow(index + 2).is_some_and(is_entry)
            })
        };
        !cfg!(target_arch = "x86_64")
            || self.segments(libc::PT_LOAD, libc::PF_R | libc::PF_X).any(has_jump)
    }

    /// The words of its initialized data that hold their own address, as `__dso_handle` does.
    pub(super) fn find_self_pointers(&self) -> impl Iterator<Item = usize> {
        const WORD: usize = size_of::<usize>();
        let words =
            self.segments(libc::PT_LOAD, libc::PF_R | libc::PF_W).flat_map(|(data, len)| {
                (data.start.next_multiple_of(WORD)..(data.start + len) / WORD * WORD).step_by(WORD)
            });
        // SAFETY: each address is aligned and inside a readable segment.
        words.filter(|&address| unsafe { read_word(address) } == address)
    }
}

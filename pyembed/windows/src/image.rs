//! Reads the running program's own headers.

use std::ptr::null;
use std::slice;

use object::LittleEndian as LE;
use object::pe::{IMAGE_SUBSYSTEM_WINDOWS_GUI, ImageDosHeader, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders as _, SectionTable};
use pyembed_format::PAGE_SIZE;
use pyembed_format::pe::BUNDLE_SECTION;
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;

fn mapped(offset: u32, length: u32) -> &'static [u8] {
    // SAFETY: this module asks only for the headers and a section, which stay mapped for good.
    unsafe {
        let base = GetModuleHandleW(null()).cast::<u8>();
        slice::from_raw_parts(base.add(offset as usize), length as usize)
    }
}

fn headers() -> object::Result<(&'static ImageNtHeaders64, SectionTable<'static>)> {
    let page = mapped(0, PAGE_SIZE as u32);
    let mut offset = ImageDosHeader::parse(page)?.nt_headers_offset().into();
    let (headers, _directories) = ImageNtHeaders64::parse(page, &mut offset)?;
    Ok((headers, headers.sections(page, offset)?))
}

/// The bundle, unless the program is only a console script of one.
pub fn bundle() -> Option<&'static [u8]> {
    // Windows has read the same headers, or the program would not be running.
    let (_, sections) = headers().ok()?;
    let section = sections.iter().find(|it| it.name == BUNDLE_SECTION)?;
    let (start, length) = (section.virtual_address, section.virtual_size);
    Some(mapped(start.get(LE), length.get(LE)))
}

/// Whether the program starts with no console.
pub fn is_windowed() -> bool {
    let subsystem = headers().map(|(headers, _)| headers.optional_header.subsystem.get(LE));
    subsystem == Ok(IMAGE_SUBSYSTEM_WINDOWS_GUI)
}

//! Makes the bundle the launcher's last section, which Windows maps and a signature covers.

use std::fs::File;

use anyhow::{Context as _, Result, anyhow, ensure};
use object::pe::{
    IMAGE_SCN_CNT_INITIALIZED_DATA, IMAGE_SCN_MEM_READ, ImageDosHeader, ImageNtHeaders64,
    ImageSectionHeader,
};
use object::read::pe::PeFile64;
use object::{LittleEndian as LE, Pod, U32};
use pyembed_format::PAGE_SIZE;
use pyembed_format::pe::BUNDLE_SECTION;

use crate::report::hinted;

const PAGE: u32 = PAGE_SIZE as u32;
/// Windows loads no program of 2 GiB, and refuses some that are a little smaller.
const LARGEST_BUNDLE: u64 = 1800 << 20;

/// `launcher` with a header for a bundle of this length, which is to follow it directly.
pub fn launcher(mut launcher: Vec<u8>, bundle_length: u64) -> Result<Vec<u8>> {
    if bundle_length > LARGEST_BUNDLE {
        return Err(hinted(
            format!(
                "the bundle has {} MiB, and a program for Windows can hold {}",
                bundle_length >> 20,
                LARGEST_BUNDLE >> 20
            ),
            "leave files out with `exclude`, or set `compression = \"max\"`",
        ));
    }
    let file = PeFile64::parse(&*launcher)?;
    let headers_at = ImageDosHeader::parse(&*launcher)?.nt_headers_offset() as usize;
    let last = file.section_table().iter().last();
    let last = last.context("the launcher has no section")?;
    let free_at = std::ptr::from_ref(last).addr() - launcher.as_ptr().addr() + size_of_val(last);
    let optional = &file.nt_headers().optional_header;
    ensure!(
        optional.file_alignment.get(LE) == PAGE
            && launcher.len().is_multiple_of(PAGE as usize)
            && free_at + size_of_val(last) <= optional.size_of_headers.get(LE) as usize,
        "the launcher has no room for the bundle"
    );

    let (length, address) = (bundle_length as u32, optional.size_of_image.get(LE));
    let padded = length.next_multiple_of(PAGE);
    let section = ImageSectionHeader {
        name: BUNDLE_SECTION,
        virtual_size: U32::new(LE, length),
        virtual_address: U32::new(LE, address),
        size_of_raw_data: U32::new(LE, padded),
        pointer_to_raw_data: U32::new(LE, launcher.len() as u32),
        characteristics: U32::new(LE, IMAGE_SCN_CNT_INITIALIZED_DATA | IMAGE_SCN_MEM_READ),
        ..ImageSectionHeader::default()
    };
    *at(&mut launcher, free_at)? = section;
    let headers: &mut ImageNtHeaders64 = at(&mut launcher, headers_at)?;
    let count = &mut headers.file_header.number_of_sections;
    count.set(LE, count.get(LE) + 1);
    headers
        .optional_header
        .size_of_image
        .set(LE, address + padded);
    Ok(launcher)
}

fn at<T: Pod>(bytes: &mut [u8], offset: usize) -> Result<&mut T> {
    match object::from_bytes_mut(&mut bytes[offset..]) {
        Ok((value, _rest)) => Ok(value),
        Err(()) => Err(anyhow!("the launcher ends in its headers")),
    }
}

/// Fills the section's last page.
pub fn finish(file: &File) -> Result<()> {
    Ok(file.set_len(file.metadata()?.len().next_multiple_of(PAGE_SIZE))?)
}

//! Reads an icon, or makes one of a picture.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use ico::{IconDir, IconDirEntry, IconImage, ResourceType};
use rgb::FromSlice as _;

use crate::report::hinted;

/// What Windows shows, from Explorer's largest view down to the title bar.
const SIZES: [u32; 6] = [256, 64, 48, 32, 24, 16];
/// Where a PNG file has its width, and then its height.
const DIMENSIONS: usize = 16;
const LARGEST_PICTURE: u32 = 8192;

/// The contents of an `.ico` file. The file's own contents count, and not its name.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    convert(fs_err::read(path)?).map_err(|error| {
        hinted(
            format!("cannot use `{}` as the icon: {error:#}", path.display()),
            "save it as a `.png` or an `.ico` file",
        )
    })
}

fn convert(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if bytes.starts_with(b"\0\0\x01\0") {
        let icon = IconDir::read(Cursor::new(&bytes))?;
        ensure!(!icon.entries().is_empty(), "it holds no picture");
        return Ok(bytes);
    }
    if !bytes.starts_with(b"\x89PNG") {
        bail!("it is neither an icon nor a PNG picture");
    }
    let (dimensions, _) = bytes.get(DIMENSIONS..).unwrap_or_default().as_chunks();
    let mut sides = dimensions.iter().take(2).map(|it| u32::from_be_bytes(*it));
    ensure!(
        sides.all(|side| side <= LARGEST_PICTURE),
        "it has more than {LARGEST_PICTURE} pixels on a side"
    );
    let square = squared(&IconImage::read_png(Cursor::new(bytes))?);
    let mut icon = IconDir::new(ResourceType::Icon);
    for size in SIZES {
        icon.add_entry(IconDirEntry::encode(&scaled(&square, size)?)?);
    }
    let mut file = Vec::new();
    icon.write(&mut file)?;
    Ok(file)
}

/// Centres the picture on a clear square.
fn squared(picture: &IconImage) -> IconImage {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let side = width.max(height);
    let mut square = IconImage::new(side as u32, side as u32);
    let rows = square.rgba_data_mut().as_rgba_mut().chunks_mut(side);
    let own_rows = picture.rgba_data().as_rgba().chunks(width);
    for (row, own) in rows.skip((side - height) / 2).zip(own_rows) {
        row[(side - width) / 2..][..width].copy_from_slice(own);
    }
    square
}

fn scaled(square: &IconImage, size: u32) -> Result<IconImage> {
    let (from, to) = (square.width() as usize, size as usize);
    let mut resizer = resize::new(
        from,
        from,
        to,
        to,
        resize::Pixel::RGBA8P,
        resize::Type::Lanczos3,
    )?;
    let mut scaled = IconImage::new(size, size);
    resizer.resize(
        square.rgba_data().as_rgba(),
        scaled.rgba_data_mut().as_rgba_mut(),
    )?;
    Ok(scaled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_fails;

    #[test]
    fn a_wide_picture_is_centred_in_every_size() {
        const RED: [u8; 4] = [255, 0, 0, 255];
        let mut png = Vec::new();
        let picture = IconImage::from_rgba_data(40, 20, RED.repeat(800));
        picture.write_png(&mut png).unwrap();
        let file = convert(png.clone()).unwrap();
        let icon = IconDir::read(Cursor::new(&file)).unwrap();
        assert_eq!(icon.entries().len(), SIZES.len());
        for (entry, size) in icon.entries().iter().zip(SIZES) {
            let pixels = entry.decode().unwrap().into_rgba_data();
            let row = |row: u32| &pixels[(row * size * 4) as usize..][..4];
            assert_eq!((row(0)[3], row(size / 2)), (0, &RED[..]), "{size}");
        }
        assert_eq!(convert(file.clone()).unwrap(), file);
        assert_fails(convert(b"\xff\xd8\xff".to_vec()), "neither an icon nor");
        assert!(convert(png[..40].to_vec()).is_err() && convert(file[..200].to_vec()).is_err());
    }
}

//! The DLLs that need not be bundled. Names here are in lower case.

/// What every Windows 10 with a desktop has in `System32`, and that native code is known to import.
const OF_WINDOWS: &str = "\
    aclui activeds advapi32 authz avicap32 avifil32 avrt bcrypt bcryptprimitives bthprops cabinet \
    cfgmgr32 combase comctl32 comdlg32 coremessaging credui crypt32 cryptbase cryptnet cryptui d2d1 \
    d3d11 d3d12 d3d9 d3dcompiler_47 dbgeng dbghelp dcomp ddraw dhcpcsvc dinput8 dnsapi dsound dwmapi \
    dwrite dxcore dxgi dxva2 evr fltlib fwpuclnt gdi32 gdiplus glu32 hid httpapi icu icuin icuuc \
    imagehlp imm32 iphlpapi kernel32 kernelbase ktmw32 loadperf lz32 mapi32 mf mfplat mfreadwrite \
    mmdevapi mpr msacm32 mscms mscoree msi msimg32 msvcp_win msvcrt msvfw32 mswsock ncrypt netapi32 \
    normaliz ntdll ntdsapi odbc32 odbccp32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof propsys \
    psapi rasapi32 rpcrt4 rstrtmgr secur32 sensapi setupapi sfc shcore shell32 shlwapi sspicli tdh \
    ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk webservices wevtapi \
    windowscodecs winhttp wininet winmm winscard winspool wintrust winusb wlanapi wldap32 ws2_32 \
    wsock32 wtsapi32 xinput1_4 xmllite";
/// How the names of API sets start, which the loader resolves without a file.
const API_SETS: [&[u8]; 2] = [b"api-ms-win-", b"ext-ms-"];
/// How the names start of the Visual C++ runtime's parts, which are no part of Windows.
const OF_VISUAL_C: [&[u8]; 4] = [b"concrt140", b"msvcp140", b"vcomp140", b"vcruntime140"];

pub fn is_part_of_windows(name: &[u8]) -> bool {
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or(name);
    API_SETS.iter().any(|start| name.starts_with(start))
        || OF_WINDOWS.split(' ').any(|known| known.as_bytes() == stem)
}

pub fn is_of_visual_c(name: &[u8]) -> bool {
    OF_VISUAL_C.iter().any(|start| name.starts_with(start))
}

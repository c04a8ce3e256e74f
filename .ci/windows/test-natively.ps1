# Runs `tests/windows` on Windows itself. Needs an elevated prompt, micromamba and MSYS2 in C:\msys64.
# It adds an account, so it is meant for a machine that is thrown away afterwards.
param([Parameter(Mandatory)] [string] $Packager)
$ErrorActionPreference = 'Stop'
$PSNativeCommandUseErrorActionPreference = $true

$tools = 'C:\packager-test-tools'
micromamba create --quiet --yes --prefix $tools\python --channel conda-forge python=3.13
micromamba create --quiet --yes --prefix $tools\programs --channel conda-forge uv openssl
C:\msys64\usr\bin\pacman --sync --refresh --noconfirm mingw-w64-ucrt-x86_64-osslsigncode
New-Item -ItemType Directory $tools\home | Out-Null

$variables = @{
    PATH = "$tools\programs;$tools\programs\Library\bin;$env:PATH;C:\msys64\ucrt64\bin"
    PACKAGER_TEST_PACKAGER = (Resolve-Path $Packager).Path
    PACKAGER_TEST_WINDOWS_PYTHON = "$tools\python"
    UV_CACHE_DIR = "$tools\home\uv"
    TEMP = "$tools\home"
    TMP = "$tools\home"
}
$variables.GetEnumerator() | ForEach-Object { Set-Item "env:$($_.Key)" $_.Value }
$python = "$tools\python\python.exe"
$tests = '-m', 'unittest', 'discover', '--verbose', '--start-directory', 'tests\windows'

# An elevated bundle ignores the store that a test names, so all tests but one need a standard user.
$password = ConvertTo-SecureString "$(New-Guid)!Aa" -AsPlainText
New-LocalUser packager-tests -Password $password | Add-LocalGroupMember -Group Users
foreach ($folder in $tools, $PWD.Path) { icacls $folder /grant 'packager-tests:(OI)(CI)M' /Q | Out-Null }
$script = "$tools\test.cmd"
$variables.GetEnumerator() | ForEach-Object { "@set `"$($_.Key)=$($_.Value)`"" } | Set-Content $script
"$python $tests -k test_building -k test_parity -k test_store >$tools\log 2>&1" | Add-Content $script
$user = [pscredential]::new('packager-tests', $password)
$run = Start-Process cmd "/c $script" -Credential $user -LoadUserProfile -WorkingDirectory $PWD.Path -PassThru
$run.WaitForExit()
Get-Content $tools\log
if ($run.ExitCode -ne 0) { throw 'the tests failed' }

& $python @tests -k test_elevation
